from edge_cl.cli.main import main

main(prog_name="edge-cl")
