from caliper_opt.cli.main import main

main()
