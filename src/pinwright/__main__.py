from pinwright.cli import main

main(prog_name="pinwright")
