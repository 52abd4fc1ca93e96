<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <property><name>dfs.replication</name><value>1</value></property>
  <property><name>dfs.namenode.name.dir</name><value>file://{{root}}/hdfs/name</value></property>
  <property><name>dfs.datanode.data.dir</name><value>file://{{root}}/hdfs/data</value></property>

  <property>
    <name>dfs.namenode.http-address</name>
    <value>127.0.0.1:{{namenode_web}}</value>
  </property>
  <property><name>dfs.datanode.hostname</name><value>localhost</value></property>
  <property><name>dfs.datanode.address</name><value>127.0.0.1:{{datanode_data}}</value></property>
  <property>
    <name>dfs.datanode.http.address</name>
    <value>127.0.0.1:{{datanode_web}}</value>
  </property>
  <property>
    <name>dfs.datanode.ipc.address</name>
    <value>127.0.0.1:{{datanode_rpc}}</value>
  </property>

  <!-- Prevents a web page in the user's browser from writing to HDFS (CSRF). -->
  <property><name>dfs.webhdfs.rest-csrf.enabled</name><value>true</value></property>

  <!-- Leave safe mode as soon as the only DataNode has reported its blocks. -->
  <property><name>dfs.namenode.safemode.extension</name><value>0</value></property>
  <property><name>dfs.heartbeat.interval</name><value>1s</value></property>

  <!-- Closing a file waits for the DataNode's block report. The default backoff starts at 400 ms. -->
  <property>
    <name>dfs.client.block.write.locateFollowingBlock.initial.delay.ms</name>
    <value>5</value>
  </property>
  <property>
    <name>dfs.client.block.write.locateFollowingBlock.retries</name>
    <value>13</value>
  </property>
</configuration>
