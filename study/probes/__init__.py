"""Measurements that need both weights and sealed answers."""
