from landwater.cli.app import main

main()
