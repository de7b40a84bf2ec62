"""A `.tflite` file as a graph that can be changed and written again."""
