"""From traffic to the narrowest policy under which its honest part passes."""
