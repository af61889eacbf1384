"""Puts what the audit computed into words, tables and charts. It computes no statistic itself."""
