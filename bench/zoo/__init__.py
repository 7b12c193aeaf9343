"""Real models, fetched or exported into a cache, with ONNX Runtime's outputs on real inputs."""
