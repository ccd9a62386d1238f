"""What the recording and the reading side share: names, vocabulary and settings."""

VERSION = "0.1.0"
