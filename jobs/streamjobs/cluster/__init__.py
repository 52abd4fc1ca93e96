"""A one-node HDFS and YARN cluster that is built from Maven artifacts and listens on loopback."""
