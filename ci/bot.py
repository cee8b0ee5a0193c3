"""For workflows that still call `python ci/bot.py STEP`. The bot is `graphgate.rerun.bot`."""

from graphgate.rerun.bot import main

if __name__ == "__main__":
    main()
