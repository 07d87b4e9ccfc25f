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
    get_round, set_round = mo.state(quiz.QuizRound(quiz.load_questions()))
    return get_round, set_round


@app.cell(hide_code=True)
def _(get_round, mo):
    picks = get_round().create_radio_groups()
    submit_button = mo.ui.run_button(label="Check my answers")
    return picks, submit_button


@app.cell(hide_code=True)
def _(get_round, mo, picks, set_round):
    retry_button = mo.ui.button(label="Retry the misses", on_click=lambda _: set_round(get_round().retry_misses(picks)))
    restart_button = mo.ui.button(label="Start again", on_click=lambda _: set_round(get_round().start_again()))
    return restart_button, retry_button


@app.cell(hide_code=True)
def _(get_round, picks, quiz, restart_button, retry_button, submit_button):
    quiz.QuizView(
        get_round(),
        picks,
        submit_button=submit_button,
        retry_button=retry_button,
        restart_button=restart_button,
    )


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


if __name__ == "__main__":
    app.run()
