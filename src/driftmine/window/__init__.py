"""The recent end of a stream of events, and the base of Gan and Dai."""
