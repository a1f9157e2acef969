from toolqual.cli.main import main

main()
