"""Streamlit pages that draw what `study.audit` computed."""
