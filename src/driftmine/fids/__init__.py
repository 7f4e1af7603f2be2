"""FIDS: Raïssi, Poncelet and Teisseire, "Towards a new approach for mining frequent itemsets on
data stream" (2006), in plain Python to be read beside the paper.

`primes` is its section 4.2, `lattice` and `tilted` are its structures, and `algorithm` is its
section 4.3. docs/papers.md says where they depart from the text, and why.
"""
