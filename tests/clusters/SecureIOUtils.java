package org.apache.hadoop.io;

import java.io.*;
import org.apache.hadoop.fs.*;

/** A stub for the real class, which under Kerberos needs libhadoop to check the owner of a file. */
public class SecureIOUtils {
  public static RandomAccessFile openForRandomRead(File file, String mode, String owner, String group)
      throws IOException {
    return new RandomAccessFile(file, mode);
  }

  public static FSDataInputStream openFSDataInputStream(File file, String owner, String group)
      throws IOException {
    FileSystem local = FileSystem.getLocal(new org.apache.hadoop.conf.Configuration()).getRaw();
    return local.open(new Path(file.getAbsolutePath()));
  }

  public static FileInputStream openForRead(File file, String owner, String group) throws IOException {
    return new FileInputStream(file);
  }

  public static FileOutputStream createForWrite(File file, int mode) throws IOException {
    return new FileOutputStream(file);
  }
}
