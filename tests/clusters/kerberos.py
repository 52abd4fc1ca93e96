"""A Kerberos realm for a stock cluster."""

from pathlib import Path

from fetch import TOOLS_PREFIX

KRB5_CONF = """
[libdefaults]
default_realm = TEST
udp_preference_limit = 1
[realms]
TEST = {{
  kdc = localhost
  database_name = {directory}/principals
  key_stash_file = {directory}/stash
}}
"""


def start_realm(cluster):
    """Start a KDC, point `cluster.env` at it, and return Hadoop's security properties."""
    directory, sbin = cluster.directory, TOOLS_PREFIX / "sbin"
    conf_path, keytab = directory / "krb5.conf", directory / "keytab"
    conf_path.write_text(KRB5_CONF.format(directory=directory))
    jvm_option = f"-Djava.security.krb5.conf={conf_path}"
    cluster.env |= {
        "KRB5_CONFIG": str(conf_path),
        "KRB5_KDC_PROFILE": str(conf_path),
        "KRB5CCNAME": f"{directory}/ticket",
        "HADOOP_OPTS": jvm_option,
    }
    cluster.run_program(sbin / "kdb5_util", "create", "-s", "-P", "password")
    for principal in "hadoop/localhost", "HTTP/localhost", "ann":
        for query in f"addprinc -randkey {principal}", f"ktadd -k {keytab} {principal}":
            cluster.run_program(sbin / "kadmin.local", "-q", query)
    cluster.start_process("kdc", sbin / "krb5kdc", "-n")
    stub_source = Path(__file__).with_name("SecureIOUtils.java")
    javac = TOOLS_PREFIX / "bin/javac"
    cluster.run_program(javac, "-proc:none", "-d", directory / "conf", stub_source)
    properties = {
        "hadoop.security.authentication": "kerberos",
        "hadoop.security.key.provider.path": f"jceks://file{directory}/keys.jceks",
        "dfs.block.access.token.enable": "true",
        "dfs.data.transfer.protection": "authentication",
        "ignore.secure.ports.for.testing": "true",
        "dfs.web.authentication.kerberos.principal": "HTTP/localhost@TEST",
        "dfs.web.authentication.kerberos.keytab": keytab,
        "mapreduce.admin.map.child.java.opts": jvm_option,
        "mapreduce.admin.reduce.child.java.opts": jvm_option,
        "yarn.app.mapreduce.am.admin-command-opts": jvm_option,
    }
    for daemon in "dfs.namenode", "dfs.datanode":
        properties[f"{daemon}.kerberos.principal"] = "hadoop/localhost@TEST"
        properties[f"{daemon}.keytab.file"] = keytab
    for daemon in "yarn.resourcemanager", "yarn.nodemanager", "mapreduce.jobhistory":
        properties[f"{daemon}.principal"] = "hadoop/localhost@TEST"
        properties[f"{daemon}.keytab"] = keytab
    return properties


def obtain_ticket(cluster, principal):
    cluster.run_program(TOOLS_PREFIX / "bin/kinit", "-kt", cluster.directory / "keytab", principal)
