from sdulearn.cli import main

main()
