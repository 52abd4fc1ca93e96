<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <property><name>mapreduce.framework.name</name><value>yarn</value></property>
  <property>
    <name>mapreduce.application.classpath</name>
    <value>{{root}}/hadoop/share/hadoop/lib/*</value>
  </property>
  <property><name>mapreduce.shuffle.port</name><value>{{nodemanager_shuffle}}</value></property>
  <property>
    <name>mapreduce.jobhistory.address</name>
    <value>127.0.0.1:{{historyserver_rpc}}</value>
  </property>
  <property>
    <name>mapreduce.jobhistory.admin.address</name>
    <value>127.0.0.1:{{historyserver_admin}}</value>
  </property>
  <property>
    <name>mapreduce.jobhistory.webapp.address</name>
    <value>127.0.0.1:{{historyserver_web}}</value>
  </property>

  <!-- Hadoop's jars go first on the class path, or the JVM would not use the CDS archive. -->
  <property>
    <name>streamjobs.container.opts</name>
    <value>@{{root}}/hadoop/etc/hadoop/common.options @{{root}}/hadoop/etc/hadoop/node.options -cp '{{root}}/hadoop/share/hadoop/lib/*:$CLASSPATH'</value>
  </property>
  <property>
    <name>mapreduce.admin.map.child.java.opts</name>
    <value>${streamjobs.container.opts}</value>
  </property>
  <property>
    <name>mapreduce.admin.reduce.child.java.opts</name>
    <value>${streamjobs.container.opts}</value>
  </property>
  <property>
    <name>yarn.app.mapreduce.am.admin-command-opts</name>
    <value>${streamjobs.container.opts}</value>
  </property>

  <!-- Uber mode requires an application master's container to be as large as a task's. -->
  <property><name>yarn.app.mapreduce.am.resource.mb</name><value>1024</value></property>
  <property>
    <name>yarn.app.mapreduce.am.command-opts</name>
    <value>-Xmx400m -XX:+UseSerialGC -XX:TieredStopAtLevel=1</value>
  </property>
  <property><name>mapreduce.map.memory.mb</name><value>1024</value></property>
  <property><name>mapreduce.reduce.memory.mb</name><value>1024</value></property>
  <!-- A map task's heap must fit its sort buffer and a 100 MB line. -->
  <property>
    <name>mapreduce.map.java.opts</name>
    <value>-Xmx600m -XX:+UseSerialGC</value>
  </property>
  <property><name>mapreduce.reduce.java.opts</name><value>-XX:+UseSerialGC</value></property>
  <!-- The rest of a task's container is for its Streaming process. -->
  <property><name>mapreduce.job.heap.memory-mb.ratio</name><value>0.4</value></property>

  <!-- On one node, replicas, speculative attempts and early reducers only slow the map tasks. -->
  <property><name>mapreduce.client.submit.file.replication</name><value>1</value></property>
  <property><name>mapreduce.map.speculative</name><value>false</value></property>
  <property><name>mapreduce.reduce.speculative</name><value>false</value></property>
  <property><name>mapreduce.job.reduce.slowstart.completedmaps</name><value>1.0</value></property>

  <property>
    <name>yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms</name>
    <value>100</value>
  </property>
  <property><name>mapreduce.client.progressmonitor.pollinterval</name><value>100</value></property>
  <property><name>mapreduce.client.completion.pollinterval</name><value>100</value></property>
</configuration>
