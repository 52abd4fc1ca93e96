<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <property><name>fs.defaultFS</name><value>hdfs://127.0.0.1:{{namenode_rpc}}</value></property>
  <property><name>hadoop.tmp.dir</name><value>{{root}}/tmp</value></property>
  <property><name>io.file.buffer.size</name><value>131072</value></property>

  <!-- A refused connection on loopback means that the cluster is down: fail fast. -->
  <property><name>ipc.client.connect.max.retries</name><value>2</value></property>
  <property><name>ipc.client.connect.retry.interval</name><value>200</value></property>
</configuration>
