"""Other people's documents. They are read here, below the verifier, because it reads them again itself."""
