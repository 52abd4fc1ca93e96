import static org.objectweb.asm.Opcodes.*;

import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.lang.invoke.MethodHandles;
import java.security.ProtectionDomain;
import java.util.Map;
import java.util.Set;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;

/**
 * A Java agent that restricts every server socket of its JVM to this machine and this account.
 *
 * <p>Hadoop has no setting for the bind address of the shuffle or of an application master, and it
 * trusts the user name that a client sends. So the agent inserts, at the start of
 * sun.nio.ch.Net.bind,
 *
 * <pre>if (!address.isLoopbackAddress()) address = InetAddress.getLoopbackAddress();</pre>
 *
 * and passes each accepted connection to {@code PeerCheck.closeIfOtherAccount}. The agent argument
 * "allow-other-accounts" omits that check.
 */
public final class LoopbackAgent {
    private static final String INET_ADDRESS = "java/net/InetAddress";
    private static final String PEER_CHECK = "sun/nio/ch/PeerCheck";
    private static final String SOCKET = "Ljava/net/Socket;";
    private static final String SOCKET_CHANNEL = "Ljava/nio/channels/SocketChannel;";

    // Method names, each followed by its descriptor.
    private static final String BIND =
            "bind(Ljava/net/ProtocolFamily;Ljava/io/FileDescriptor;L" + INET_ADDRESS + ";I)V";
    private static final String FINISH_ACCEPT =
            "finishAccept(Ljava/io/FileDescriptor;Ljava/net/SocketAddress;)" + SOCKET_CHANNEL;
    private static final String ACCEPT = "accept()" + SOCKET;

    private static final int BIND_ADDRESS_SLOT = 2;

    /** Patches the JDK's socket classes. An exception here stops the JVM before Hadoop runs. */
    public static void premain(String agentArgument, Instrumentation instrumentation) throws Exception {
        if (System.getProperty("sun.java.command", "").startsWith("org.apache.hadoop.mapred.YarnChild ")) {
            return; // Task JVMs do not listen, and there are many, so their startup time matters.
        }
        Class<?> netClass = Class.forName("sun.nio.ch.Net", false, null);
        new MethodPatch(netClass, BIND, null).apply(instrumentation);
        if ("allow-other-accounts".equals(agentArgument)) {
            return;
        }
        definePeerCheck(netClass, instrumentation);
        Class<?> channelClass = Class.forName("sun.nio.ch.ServerSocketChannelImpl", false, null);
        new MethodPatch(channelClass, FINISH_ACCEPT, SOCKET_CHANNEL).apply(instrumentation);
        new MethodPatch(java.net.ServerSocket.class, ACCEPT, SOCKET).apply(instrumentation);
    }

    /**
     * Defines PeerCheck inside java.base, in the package of {@code netClass}. Appending it to the boot
     * class path instead would disable the class data sharing archive.
     */
    private static void definePeerCheck(Class<?> netClass, Instrumentation instrumentation) throws Exception {
        Map<String, Set<Module>> opens = Map.of("sun.nio.ch", Set.of(LoopbackAgent.class.getModule()));
        instrumentation.redefineModule(netClass.getModule(), Set.of(), Map.of(), opens, Set.of(), Map.of());
        byte[] classFile = LoopbackAgent.class.getResourceAsStream("/PeerCheck.class").readAllBytes();
        MethodHandles.privateLookupIn(netClass, MethodHandles.lookup()).defineClass(classFile);
    }

    /** Rewrites one method of one class. */
    private static final class MethodPatch implements ClassFileTransformer {
        private final Class<?> targetClass;
        private final String targetMethod;
        private final String connectionType;
        private boolean methodFound;
        private boolean applied;

        /**
         * @param targetMethod the method's name, followed by its descriptor
         * @param connectionType the descriptor of the connection that the method returns, or null for BIND
         */
        MethodPatch(Class<?> targetClass, String targetMethod, String connectionType) {
            this.targetClass = targetClass;
            this.targetMethod = targetMethod;
            this.connectionType = connectionType;
        }

        void apply(Instrumentation instrumentation) throws Exception {
            instrumentation.addTransformer(this, true);
            instrumentation.retransformClasses(targetClass);
            // While a transformer is registered, even archived classes are read from their jars.
            instrumentation.removeTransformer(this);
            if (!applied) {
                throw new IllegalStateException("cannot restrict this JVM's sockets: cannot patch " + targetMethod);
            }
        }

        @Override
        public byte[] transform(
                ClassLoader loader, String className, Class<?> redefinedClass, ProtectionDomain domain, byte[] classFile) {
            if (redefinedClass != targetClass) {
                return null;
            }
            ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
            ClassVisitor visitor = new ClassVisitor(ASM9, writer) {
                @Override
                public MethodVisitor visitMethod(
                        int access, String name, String descriptor, String signature, String[] exceptions) {
                    MethodVisitor next = super.visitMethod(access, name, descriptor, signature, exceptions);
                    if (!targetMethod.equals(name.concat(descriptor))) {
                        return next;
                    }
                    methodFound = true;
                    return connectionType == null ? insertLoopbackBind(next) : insertPeerCheck(next, connectionType);
                }
            };
            new ClassReader(classFile).accept(visitor, 0);
            byte[] patchedClassFile = writer.toByteArray();
            // Set last, because the JVM ignores an exception from a transformer.
            applied = methodFound;
            return patchedClassFile;
        }
    }

    /** Returns a visitor that replaces a non-loopback address argument on entry to BIND. */
    private static MethodVisitor insertLoopbackBind(MethodVisitor next) {
        return new MethodVisitor(ASM9, next) {
            @Override
            public void visitCode() {
                super.visitCode();
                Label originalBody = new Label();
                visitVarInsn(ALOAD, BIND_ADDRESS_SLOT);
                visitMethodInsn(INVOKEVIRTUAL, INET_ADDRESS, "isLoopbackAddress", "()Z", false);
                visitJumpInsn(IFNE, originalBody);
                visitMethodInsn(INVOKESTATIC, INET_ADDRESS, "getLoopbackAddress", "()L" + INET_ADDRESS + ";", false);
                visitVarInsn(ASTORE, BIND_ADDRESS_SLOT);
                visitLabel(originalBody);
                visitFrame(F_SAME, 0, null, 0, null);
            }
        };
    }

    /** Returns a visitor that passes the method's result, a {@code connectionType}, to PeerCheck. */
    private static MethodVisitor insertPeerCheck(MethodVisitor next, String connectionType) {
        return new MethodVisitor(ASM9, next) {
            @Override
            public void visitInsn(int opcode) {
                if (opcode == ARETURN) {
                    super.visitInsn(DUP);
                    visitMethodInsn(INVOKESTATIC, PEER_CHECK, "closeIfOtherAccount", "(" + connectionType + ")V", false);
                }
                super.visitInsn(opcode);
            }
        };
    }
}
