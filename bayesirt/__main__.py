"""`python -m bayesirt` is the command line."""

from bayesirt.cli import app

if __name__ == "__main__":
    app(prog_name="bayesirt")
