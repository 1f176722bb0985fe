from onelook.cli.main import main

main()
