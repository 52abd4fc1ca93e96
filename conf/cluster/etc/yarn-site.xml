<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <property><name>yarn.resourcemanager.hostname</name><value>127.0.0.1</value></property>
  <property>
    <name>yarn.resourcemanager.address</name>
    <value>127.0.0.1:{{resourcemanager_rpc}}</value>
  </property>
  <property>
    <name>yarn.resourcemanager.scheduler.address</name>
    <value>127.0.0.1:{{resourcemanager_scheduler}}</value>
  </property>
  <property>
    <name>yarn.resourcemanager.resource-tracker.address</name>
    <value>127.0.0.1:{{resourcemanager_tracker}}</value>
  </property>
  <property>
    <name>yarn.resourcemanager.admin.address</name>
    <value>127.0.0.1:{{resourcemanager_admin}}</value>
  </property>
  <property>
    <name>yarn.resourcemanager.webapp.address</name>
    <value>127.0.0.1:{{resourcemanager_web}}</value>
  </property>
  <property><name>yarn.nodemanager.hostname</name><value>127.0.0.1</value></property>
  <!-- With a fixed port, a restarted NodeManager has the same node id and replaces the old one. -->
  <property>
    <name>yarn.nodemanager.address</name>
    <value>127.0.0.1:{{nodemanager_rpc}}</value>
  </property>
  <property>
    <name>yarn.nodemanager.localizer.address</name>
    <value>127.0.0.1:{{nodemanager_localizer}}</value>
  </property>
  <property>
    <name>yarn.nodemanager.webapp.address</name>
    <value>127.0.0.1:{{nodemanager_web}}</value>
  </property>

  <!-- Prevents a web page in the user's browser from submitting a job (CSRF). -->
  <property><name>yarn.webapp.enable-rest-app-submissions</name><value>false</value></property>

  <!-- The node's resources. Containers are scheduled by memory alone. -->
  <property><name>yarn.nodemanager.resource.memory-mb</name><value>{{memory_mb}}</value></property>
  <property><name>yarn.nodemanager.resource.cpu-vcores</name><value>{{cores}}</value></property>
  <property><name>yarn.scheduler.minimum-allocation-mb</name><value>128</value></property>
  <property><name>yarn.scheduler.maximum-allocation-mb</name><value>{{memory_mb}}</value></property>
  <property><name>yarn.scheduler.maximum-allocation-vcores</name><value>{{cores}}</value></property>
  <!-- A JVM reserves far more address space than it uses. Resident memory is still checked. -->
  <property><name>yarn.nodemanager.vmem-check-enabled</name><value>false</value></property>
  <!-- By default a disk that is 90% full makes the node unhealthy, and jobs are not scheduled. -->
  <property>
    <name>yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage</name>
    <value>100</value>
  </property>

  <property><name>yarn.nodemanager.aux-services</name><value>mapreduce_shuffle</value></property>
  <property><name>yarn.nodemanager.local-dirs</name><value>{{root}}/yarn/local</value></property>
  <property><name>yarn.nodemanager.log-dirs</name><value>{{root}}/yarn/logs</value></property>
  <property>
    <name>yarn.nodemanager.localizer.cache.target-size-mb</name>
    <value>512</value>
  </property>
  <property>
    <name>yarn.application.classpath</name>
    <value>{{root}}/hadoop/etc/hadoop,{{root}}/hadoop/share/hadoop/lib/*</value>
  </property>
  <property>
    <name>yarn.nodemanager.env-whitelist</name>
    <value>JAVA_HOME,HADOOP_HOME,HADOOP_CONF_DIR,PATH,LANG,TZ</value>
  </property>
  <!-- The cluster id, by which "cluster down" finds this cluster's tasks, and the agent that
       restricts an application master's server sockets. No job setting can override admin-env. -->
  <property>
    <name>yarn.nodemanager.admin-env</name>
    <value>MALLOC_ARENA_MAX=4,{{cluster_id_variable}}={{cluster_id}},JAVA_TOOL_OPTIONS={{agent_option}}</value>
  </property>

  <!-- Logs of finished jobs are kept in HDFS for a week, for "yarn logs". -->
  <property><name>yarn.log-aggregation-enable</name><value>true</value></property>
  <property><name>yarn.log-aggregation.retain-seconds</name><value>604800</value></property>
  <property>
    <name>yarn.log.server.url</name>
    <value>http://127.0.0.1:{{historyserver_web}}/jobhistory/logs</value>
  </property>

  <!-- Clients fail fast if the ResourceManager is down. The NodeManager keeps retrying. -->
  <property><name>yarn.resourcemanager.connect.retry-interval.ms</name><value>500</value></property>
  <property><name>yarn.resourcemanager.connect.max-wait.ms</name><value>2000</value></property>
  <property>
    <name>yarn.nodemanager.resourcemanager.connect.max-wait.ms</name>
    <value>900000</value>
  </property>

  <!-- Each container waits for a few heartbeats, which by default are a second apart. -->
  <property>
    <name>yarn.resourcemanager.nodemanagers.heartbeat-interval-ms</name>
    <value>100</value>
  </property>
  <property>
    <name>yarn.resourcemanager.nodemanagers.heartbeat-interval-min-ms</name>
    <value>100</value>
  </property>
  <property>
    <name>yarn.client.application-client-protocol.poll-interval-ms</name>
    <value>20</value>
  </property>
</configuration>
