from paribus.cli.main import main

raise SystemExit(main())
