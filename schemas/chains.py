"""The recipe of a dataset's chain. Stored histories depend on every byte of it; docs/guarantees.md spells it out."""

import msgspec

from evalog.schemas.hashes import HASH_FORMAT, hash_of


class ChainLink(msgspec.Struct, kw_only=True):
    """All that a version adds to the chain. Evidence files hold these, so the fields must not change."""

    version: int
    commit_id: str
    action: str
    # The version that was restored, or -1.
    target: int
    time: int
    actor: str
    actor_verified: bool
    origin: str
    rule: str
    message_hash: str
    added: int
    updated: int
    removed: int
    digest: str
    # Of each change that took effect, in order.
    changes_hash: str

    def after(self, previous: str) -> str:
        """The chain of this version, given that of the one before."""
        return hash_of(
            "version",
            HASH_FORMAT,
            previous,
            self.version,
            self.commit_id,
            self.action,
            self.target,
            self.time,
            hash_of("actor", self.actor).hex(),
            self.actor_verified,
            self.origin,
            self.rule,
            self.message_hash,
            self.added,
            self.updated,
            self.removed,
            self.digest,
            self.changes_hash,
        ).hex()
