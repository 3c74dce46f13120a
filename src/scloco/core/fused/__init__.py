"""The default learners and error in one compiled pass, behind the interface of the plain engine."""
