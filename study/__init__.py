"""The command line, the blind search, the sighted examiner and the audit."""

from study.quiet import stay_off_the_network

# Ray and MLflow read these switches when they are first imported.
stay_off_the_network()
