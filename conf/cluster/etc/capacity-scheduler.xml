<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>default</value></property>
  <property><name>yarn.scheduler.capacity.root.default.capacity</name><value>100</value></property>

  <!-- Fair ordering between jobs. Application masters may use at most half of the memory. -->
  <property>
    <name>yarn.scheduler.capacity.root.default.ordering-policy</name>
    <value>fair</value>
  </property>
  <property>
    <name>yarn.scheduler.capacity.maximum-am-resource-percent</name>
    <value>0.5</value>
  </property>

  <!-- With one node, delay scheduling cannot improve locality. -->
  <property><name>yarn.scheduler.capacity.node-locality-delay</name><value>0</value></property>
  <property>
    <name>yarn.scheduler.capacity.per-node-heartbeat.maximum-offswitch-assignments</name>
    <value>{{cores}}</value>
  </property>

  <!-- The default, 5 ms, keeps an idle ResourceManager busy. -->
  <property>
    <name>yarn.scheduler.capacity.schedule-asynchronously.scheduling-interval-ms</name>
    <value>25</value>
  </property>
</configuration>
