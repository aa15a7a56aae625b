"""Ed25519 signatures, for model bundles, the fleet's policy and a federation's offers."""

from enum import Enum

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey


class Purpose(Enum):
    """It is signed with the message, so that a signature for one thing never passes for another."""

    BUNDLE = b"xssguard bundle manifest\0"
    FLEET_POLICY = b"xssguard fleet policy\0"
    OFFER = b"xssguard federation offer\0"

    def sign(self, key: Ed25519PrivateKey, message: bytes) -> bytes:
        return key.sign(self.value + message)

    def is_signed(self, key: Ed25519PublicKey, message: bytes, signature: bytes) -> bool:
        try:
            key.verify(signature, self.value + message)
        except InvalidSignature:
            return False
        return True
