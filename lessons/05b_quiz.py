import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="Quiz")


@app.cell(hide_code=True)
def _():
    import marimo as mo

    from ptc_lab.teach import navigation, prose, style
    from ptc_lab.teach.figures import quiz

    style()
    return mo, navigation, prose, quiz


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    # Quiz

    Five short situations. Say what happens, or why.
    """)


@app.cell(hide_code=True)
def _(mo, quiz):
    attempt, set_attempt = mo.state(quiz.Round(quiz.load()))
    return attempt, set_attempt


@app.cell(hide_code=True)
def _(attempt, mo):
    picks = attempt().ui()
    submit = mo.ui.run_button(label="Check my answers")
    return picks, submit


@app.cell(hide_code=True)
def _(attempt, mo, picks, set_attempt):
    retry = mo.ui.button(label="Retry the misses", on_click=lambda _: set_attempt(attempt().after(picks)))
    again = mo.ui.button(label="Start again", on_click=lambda _: set_attempt(attempt().afresh()))
    return again, retry


@app.cell(hide_code=True)
def _(again, attempt, picks, retry, submit):
    attempt().view(picks, submit, retry, again)


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


if __name__ == "__main__":
    app.run()
