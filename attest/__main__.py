from attest.cli.main import main

main()
