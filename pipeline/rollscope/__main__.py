from rollscope.cli.main import main

main()
