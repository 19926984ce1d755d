from ab_pipeline.cli import main

main()
