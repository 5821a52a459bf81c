from vaultbrain.cli.main import main

main()
