from graphgate.cli import main

main()
