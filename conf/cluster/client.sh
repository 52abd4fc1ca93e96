#!/bin/sh
# Template of the one-node cluster's bin/hadoop, bin/hdfs, bin/yarn and bin/mapred.
set -euf

program={{program}}
HADOOP_HOME={{hadoop_home}}
: "${HADOOP_CONF_DIR:=$HADOOP_HOME/etc/hadoop}"
export HADOOP_HOME HADOOP_CONF_DIR

# The JVM uses the CDS archive only if Hadoop's jars come first on the class path.
CLASSPATH="$HADOOP_HOME/share/hadoop/lib/*:$HADOOP_CONF_DIR"
if [ -n "${HADOOP_CLASSPATH-}" ] && [ -n "${HADOOP_USER_CLASSPATH_FIRST-}" ]; then
    CLASSPATH="$HADOOP_CLASSPATH:$CLASSPATH"
elif [ -n "${HADOOP_CLASSPATH-}" ]; then
    CLASSPATH="$CLASSPATH:$HADOOP_CLASSPATH"
fi
export CLASSPATH

print_usage() {
    case $program in
        hadoop) commands='fs, jar, conftest' ;;
        hdfs) commands='dfs, dfsadmin, fsck, getconf' ;;
        yarn) commands='application, applicationattempt, container, jar, logs, node, queue' ;;
        mapred) commands='job, queue, streaming' ;;
    esac
    echo "usage: $program COMMAND [ARGUMENT...]"
    echo "COMMAND is one of $commands, classpath, version, or the name of a Java class."
}

command=${1-}
[ $# -eq 0 ] || shift
package=org.apache.hadoop
case $program:$command in
    hadoop:fs | hdfs:dfs) set -- $package.fs.FsShell "$@" ;;
    hadoop:jar | yarn:jar) set -- $package.util.RunJar "$@" ;;
    hadoop:conftest) set -- $package.util.ConfTest "$@" ;;
    hdfs:dfsadmin) set -- $package.hdfs.tools.DFSAdmin "$@" ;;
    hdfs:fsck) set -- $package.hdfs.tools.DFSck "$@" ;;
    hdfs:getconf) set -- $package.hdfs.tools.GetConf "$@" ;;
    yarn:app | yarn:application | yarn:applicationattempt | yarn:container)
        set -- $package.yarn.client.cli.ApplicationCLI "$command" "$@" ;;
    yarn:logs) set -- $package.yarn.client.cli.LogsCLI "$@" ;;
    yarn:node) set -- $package.yarn.client.cli.NodeCLI "$@" ;;
    yarn:queue) set -- $package.yarn.client.cli.QueueCLI "$@" ;;
    mapred:job | hadoop:job) set -- $package.mapred.JobClient "$@" ;;
    mapred:queue) set -- $package.mapred.JobQueueClient "$@" ;;
    mapred:streaming) set -- $package.util.RunJar {{streaming_jar}} "$@" ;;
    *:version) set -- $package.util.VersionInfo "$@" ;;
    *:classpath) set -- $package.util.Classpath "$@"
        [ $# -gt 1 ] || { printf '%s\n' "$CLASSPATH"; exit; } ;;
    *:-h | *:-help | *:--help) print_usage; exit ;;
    *:[A-Z]* | *:[a-z]*.*) set -- "$command" "$@" ;;
    *) print_usage >&2; exit 1 ;;
esac

# The user's options come last, so they take precedence. The JVM does not start if two garbage
# collectors are selected.
jvm_options="${HADOOP_OPTS-} ${HADOOP_CLIENT_OPTS-}"
case $jvm_options in
    *-XX:+Use*GC*) ;;
    *) jvm_options="-XX:+UseSerialGC $jvm_options" ;;
esac
set -- $jvm_options "$@"

# Another HADOOP_CONF_DIR may name hosts that are not in the cluster's hosts file.
if [ "$HADOOP_CONF_DIR" -ef "$HADOOP_HOME/etc/hadoop" ]; then
    set -- "-Djdk.net.hosts.file=$HADOOP_HOME/etc/hadoop/hosts" "$@"
fi

# In the C locale Java cannot open a file whose name is not ASCII.
case ${LC_ALL:-${LC_CTYPE:-${LANG:-C}}} in
    C | POSIX) export LC_ALL=C.UTF-8 ;;
esac

exec "$HADOOP_HOME/jdk/bin/java" "@$HADOOP_HOME/etc/hadoop/common.options" \
    "-XX:SharedArchiveFile=$HADOOP_HOME/share/hadoop/classes.jsa" -XX:TieredStopAtLevel=1 "$@"
