"""All that is known of each client."""
