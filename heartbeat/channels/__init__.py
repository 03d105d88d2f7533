"""Where alerts go. A channel makes one attempt; routing and retries are the Notifier's."""
