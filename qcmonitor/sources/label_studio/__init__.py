"""Label Studio's exports and webhooks."""
