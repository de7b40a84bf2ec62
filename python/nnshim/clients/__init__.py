"""The programs through which apps reach NNAPI. Each decides for itself what it hands over."""
