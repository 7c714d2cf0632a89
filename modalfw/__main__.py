from modalfw.cli import main

main()
