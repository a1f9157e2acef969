"""Reports for people and CI systems: terminal output, HTML, Markdown and JUnit XML."""
