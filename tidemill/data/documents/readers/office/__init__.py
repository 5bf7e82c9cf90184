"""What Word, PowerPoint and Excel files share: the package, drawings, charts, equations and number formats."""
