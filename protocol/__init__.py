"""What the processes share: messages, their wire form, sockets, samples and geometry."""
