"""`python -m graphgate_cpu`, with SGLang's flags."""

from graphgate_cpu import launch

if __name__ == "__main__":
    launch.main()
