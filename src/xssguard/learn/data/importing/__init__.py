"""From a site's traffic to a redacted, weakly labelled data set."""
