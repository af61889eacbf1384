import os

# Torch reads this when it is imported. Beside other tests, threads that wait for each other are
# many times slower.
os.environ["OMP_NUM_THREADS"] = "1"
