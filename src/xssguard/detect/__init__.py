"""From fields to findings: the gate, page contexts, the network and bundles."""
