from wayfix.cli import main

main()
