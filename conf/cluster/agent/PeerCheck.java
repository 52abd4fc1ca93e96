package sun.nio.ch;

import java.io.BufferedReader;
import java.io.FileReader;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.SocketChannel;
import java.util.HexFormat;

/** Closes an accepted connection unless Linux's socket tables give its peer this process's UID. */
public final class PeerCheck {
    // A read of a socket table can skip a row if the table changes meanwhile.
    private static final int ATTEMPTS_PER_TABLE = 3;
    private static final int UID_FIELD = 7;
    private static final int INODE_FIELD = 9;
    private static final HexFormat HEX = HexFormat.of().withUpperCase();
    private static final String OWN_UID = readOwnUid();

    public static void closeIfOtherAccount(SocketChannel channel) throws IOException {
        if (channel.getLocalAddress() instanceof InetSocketAddress) {
            closeIfOtherAccount(channel.socket());
        }
    }

    public static void closeIfOtherAccount(Socket socket) throws IOException {
        String peerUid = null;
        for (int attempt = 0; peerUid == null && attempt < 2 * ATTEMPTS_PER_TABLE; attempt++) {
            peerUid = findPeerUid(socket, attempt % 2 == 1);
        }
        if (peerUid == null || !peerUid.equals(OWN_UID)) {
            socket.close();
        }
    }

    /** Returns the UID of the peer of {@code socket} in the IPv4 or IPv6 table, or null. */
    private static String findPeerUid(Socket socket, boolean ipv6) {
        String peerEndpoint = formatEndpoint(socket.getInetAddress(), socket.getPort(), ipv6);
        String localEndpoint = formatEndpoint(socket.getLocalAddress(), socket.getLocalPort(), ipv6);
        String expectedEndpoints = String.join(" ", ":", peerEndpoint, localEndpoint, "");
        try (BufferedReader table = new BufferedReader(new FileReader(ipv6 ? "/proc/net/tcp6" : "/proc/net/tcp"))) {
            for (String row; (row = table.readLine()) != null; ) {
                if (row.contains(expectedEndpoints)) {
                    String[] fields = row.trim().split(" +");
                    // A socket that its process has closed has inode 0, and may be listed with UID 0.
                    if (!fields[INODE_FIELD].equals("0")) {
                        return fields[UID_FIELD];
                    }
                }
            }
        } catch (IOException ignored) {
            // A peer with an unknown UID is rejected.
        }
        return null;
    }

    /** Formats ADDRESS:PORT as the tables do, with the address as 32-bit words in native byte order. */
    private static String formatEndpoint(InetAddress address, int port, boolean ipv6) {
        ByteBuffer words = ByteBuffer.wrap(address.getAddress());
        if (ipv6 && words.capacity() == 4) { // as an IPv4-mapped IPv6 address
            words = ByteBuffer.allocate(16).putInt(8, 0xFFFF).put(12, address.getAddress());
        }
        words.order(ByteOrder.nativeOrder());
        StringBuilder endpoint = new StringBuilder();
        while (words.hasRemaining()) {
            endpoint.append(HEX.toHexDigits(words.getInt()));
        }
        return endpoint.append(':').append(HEX.toHexDigits((short) port)).toString();
    }

    /** Returns this process's effective UID, or null. */
    private static String readOwnUid() {
        try (BufferedReader status = new BufferedReader(new FileReader("/proc/self/status"))) {
            for (String line; (line = status.readLine()) != null; ) {
                if (line.startsWith("Uid:")) {
                    return line.split("\t")[2];
                }
            }
        } catch (IOException ignored) {
            // Every peer is rejected.
        }
        return null;
    }
}
