"""nbgrader's settings for a tilecamp course. The grader's own are in tilecamp.toml.

nbgrader ignores a config file that raises, so this one imports nothing and names its classes in strings.
Should an edit break it, nbgrader_config.json still keeps `autograde` from running students' cells.
"""

c = get_config()  # noqa: F821

c.CourseDirectory.course_id = "tilecamp"
c.CourseDirectory.source_directory = "solutions"
c.CourseDirectory.release_directory = "assignments"

# For release, fetch, submit and collect: a folder that exists, and that everyone may write to.
# c.Exchange.root = "/srv/nbgrader/exchange"

c.GenerateAssignment.exporter_class = "tilecamp.classroom.hooks.Releaser"
c.ExchangeFactory.collect = "tilecamp.classroom.hooks.Collector"
c.Autograde.exporter_class = "tilecamp.classroom.hooks.Autograder"
c.GenerateFeedback.exporter_class = "tilecamp.classroom.hooks.FeedbackWriter"
c.HTMLExporter.preprocessors = ["tilecamp.classroom.hooks.EscapeNames"]
c.ExportApp.plugin_class = "tilecamp.classroom.hooks.CsvExporter"
