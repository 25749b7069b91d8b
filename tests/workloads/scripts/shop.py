"""A Flask site for gunicorn."""

import flask

app = flask.Flask(__name__)
PAGE = "<ul>{% for row in rows %}<li><a href='{{ url_for('index', n=row) }}'>{{ row|title }}</a>{% endfor %}</ul>"


@app.route("/")
def index():
    return flask.render_template_string(PAGE, rows=[f"row {number}" for number in range(1000)])
