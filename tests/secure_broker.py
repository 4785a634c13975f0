"""An embedded broker that demands TLS, SASL and ACLs."""

import base64
import json
import time
from contextlib import contextmanager
from types import SimpleNamespace

import trustme
from cryptography.hazmat.primitives import serialization
from kafka.admin import UserScramCredentialUpsertion

from skipwise.schemas.cluster import Cluster
from skipwise.streams.broker import Broker, free_port
from skipwise.streams.connection import admin

PASSWORD = "correct horse, b=ttery"
LOGIN = {"sasl_username": "ana", "sasl_password": PASSWORD}


def token(subject, seconds=3600):
    """An unsigned JSON Web Token."""
    now = time.time()
    parts = [{"alg": "none"}, {"sub": subject, "iat": now - 3600, "exp": now + seconds}]
    return "".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)


def key_and_chain(certificate):
    """Java reads only PKCS #8 keys."""
    key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return pem + certificate.cert_chain_pems[0].bytes()


@contextmanager
def secure_broker(folder):
    """Gives a Cluster for each way to log in. Those may do anything; the holder of a token needs ACLs."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    (folder / "broker.pem").write_bytes(key_and_chain(authority.issue_cert("127.0.0.1")))
    (folder / "client.pem").write_bytes(key_and_chain(authority.issue_cert("client.test")))
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(folder / "broker.pem"),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": str(folder / "ca.pem"),
        "listener.name.ssl.ssl.client.auth": "required",
        "listener.name.sasl_plaintext.sasl.enabled.mechanisms": "SCRAM-SHA-256,OAUTHBEARER",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:ana",
        "ssl.principal.mapping.rules": "RULE:^.+$/ana/",
        "listener.name.sasl_plaintext.oauthbearer.connections.max.reauth.ms": "3600000",  # or until the token expires
        "listener.name.sasl_ssl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
    }
    scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
    plain = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_ana="{PASSWORD}";'
    logins = {"sasl_plaintext.scram-sha-256": scram, "sasl_ssl.scram-sha-512": scram, "sasl_ssl.plain": plain}
    # Kafka's validator for tests: it checks a token's subject and times, and no signature.
    oauth = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"
    logins["sasl_plaintext.oauthbearer"] = f'{oauth} required unsecuredLoginStringClaim_sub="broker";'
    properties |= {f"listener.name.{name}.sasl.jaas.config": module for name, module in logins.items()}
    ports = {protocol: free_port() for protocol in ("SSL", "SASL_SSL", "SASL_PLAINTEXT")}
    broker = Broker(folder / "broker", listeners=ports, properties=properties)
    broker.start()
    with admin(Cluster(broker.address)) as client:
        for mechanism in ("SCRAM-SHA-256", "SCRAM-SHA-512"):
            client.alter_user_scram_credentials([UserScramCredentialUpsertion("ana", mechanism, PASSWORD)])
    at, ca = {protocol: f"127.0.0.1:{port}" for protocol, port in ports.items()}, str(folder / "ca.pem")
    yield SimpleNamespace(
        open=Cluster(broker.address),
        oauth_address=at["SASL_PLAINTEXT"],
        certificate=Cluster(at["SSL"], "a.", 2, tls_ca=ca, tls_cert=str(folder / "client.pem")),
        plain=Cluster(at["SASL_SSL"], "b.", 2, tls_ca=ca, sasl_mechanism="PLAIN", **LOGIN),
        scram256=Cluster(at["SASL_PLAINTEXT"], "c.", 2, sasl_mechanism="SCRAM-SHA-256", **LOGIN),
        scram512=Cluster(at["SASL_SSL"], "d.", 2, tls_ca=ca, sasl_mechanism="SCRAM-SHA-512", **LOGIN),
    )
    broker.kill()
