"""All that is known of the client."""
