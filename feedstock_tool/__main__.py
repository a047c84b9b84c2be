from feedstock_tool.cli import main

main()
